# Completion of faulttrace and faulttraced for fish. Its rules are made from their --help.

# Whether the line so far is for a command, or is at the first word, a verb or a launched command.
function __faulttrace_is -a wanted
    set -l words (commandline -opc)[2..-1]
    set -l found watch
    if contains -- -- $words
        set found launched
    else if string match -qr '^[a-z]+$' -- $words[1]
        set found $words[1]
    else if string match -qr '^-[lqZwFevC]*[snPmfi]' -- $words
        set found d
    end
    test -n "$words"; or set -a found first
    test "$words" != crashes; or set -a found verb
    contains -- $wanted $found
end

function __faulttrace_launched
    set -l words (commandline -opc) (commandline -ct)
    set -e words[1..(contains -i -- -- $words)]
    complete -C "$words"
end

complete -c faulttrace -n '__faulttrace_is launched' -f -a '(__faulttrace_launched)'
complete -c faulttraced -f
# @FISH@
