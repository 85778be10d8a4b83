# shellcheck shell=bash disable=SC2154
# Completion of faulttrace and faulttraced for bash. Its tables are made from their --help.

_faulttrace_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_faulttrace_value() {
	case $1 in
	files) _filedir ;;
	directories) _filedir -d ;;
	pids) _pids ;;
	users) _faulttrace_offer -u ;;
	commands) _faulttrace_offer -c ;;
	words*)
		local listed=${cur%"${cur##*,}"}
		cur=${cur##*,}
		_faulttrace_offer -P "$listed" -W "${1#words}"
		;;
	esac
}

_faulttrace() {
	# @BASH@
	local cur prev words cword split command=watch i
	_init_completion -s || return

	if [[ $1 == *faulttraced ]]; then
		command=faulttraced
	elif ((cword > 1)) && [[ " $subcommands " == *" ${words[1]} "* ]]; then
		command=${words[1]}
	fi
	for ((i = 1; i < cword; i++)); do
		[[ $command != watch || ! ${words[i]} =~ ^-[lqZwFevC]*[snPmfi] ]] || command=d
	done
	# The offset counts words as readline splits them.
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- && ${flags[$command]} == *--all* ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	if [[ $prev == -* && ${values[$command$prev]-} ]]; then
		_faulttrace_value "${values[$command$prev]}"
	elif $split; then
		return
	elif [[ $cur != -* && $command == watch && $cword == 1 ]]; then
		_faulttrace_offer -W "$subcommands"
	elif [[ $cur != -* && $command == crashes && $cword == 2 ]]; then
		_faulttrace_offer -W "$verbs"
	elif [[ $cur != -* && $command == @(crashes|d) ]]; then
		_filedir
	else
		_faulttrace_offer -W "${flags[$command]}"
	fi
}

complete -F _faulttrace faulttrace faulttraced
