#compdef wick
# Completes from wick's own --help, so it fits whichever version is installed.

local wick=${~words[1]} line value about action MATCH MBEGIN MEND
local -a lines specs match mbegin mend
local -i i

if ((CURRENT == 2)); then
	specs=(${(f)"$($wick --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
	_describe command specs
	return
fi

if ((${words[(i)--]} < CURRENT)); then
	i=${words[(i)--]}
	shift $i words
	((CURRENT -= i))
	_normal
	return
fi

lines=(${(f)"$($wick $words[2] --help 2>/dev/null)"})
for ((i = 1; i <= $#lines; i++)); do
	[[ $lines[i] =~ '^  ((-.), |    )(--[a-z0-9-]+)( ([^ ]+))? *(.*)' ]] || continue
	value=$match[5]
	about=${match[6]:-${lines[i+1]## #}}
	case $value in
	(DIR*) action='_files -/' ;;
	(FILE | PATH) action=_files ;;
	(PID*) action=_pids ;;
	(USER) action=_users ;;
	(*\|*) action="(${${(@s:|:)value}:#*[A-Z]*})" ;;
	(*) action=' ' ;;
	esac
	line="[${about//(#m)[\[\]\\]/\\$MATCH}]${value:+:${value//:/\\:}:$action}"
	specs+=("*$match[3]${value:+=}$line")
	[[ -z $match[2] ]] || specs+=("*$match[2]${value:++}$line")
done

shift words
((CURRENT--))
_arguments $specs '--help[list the flags]' '*:file:_files'
