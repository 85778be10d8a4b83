#compdef faulttrace faulttraced
# Completion for zsh. Its tables are made from the programs' --help.

# @ZSH@
local command=watch
local -a operands
local -i end=${words[(i)--]}

if [[ $service == faulttraced ]]; then
	command=faulttraced
elif ((CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]})); then
	command=$words[2]
	shift words
	((CURRENT--, end--))
elif ((${words[1,(end < CURRENT ? end : CURRENT - 1)][(I)-[lqZwFevC]#[snPmfi]*]})); then
	command=d
fi

if ((end < CURRENT)) && [[ $command != (d|crashes|faulttraced) ]]; then
	shift $end words
	((CURRENT -= end))
	_normal
elif ((CURRENT == 2)) && [[ $PREFIX != -* && $command == watch ]]; then
	_describe command subcommands
elif ((CURRENT == 2)) && [[ $PREFIX != -* && $command == crashes ]]; then
	_describe command verbs
else
	[[ $command != (d|crashes) ]] || operands=('*:file:_files')
	_arguments "${(@P)${:-options_of_$command}}" $operands
fi
