# shellcheck shell=bash
# Completes from wick's own --help, so it fits whichever version is installed.
# Where it offers nothing, bash completes file names.

_wick_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_wick_value() {
	case $1 in
	DIR*)
		compopt -o filenames 2>/dev/null
		_wick_offer -d
		;;
	PID*) _wick_offer -W "$(cd /proc && echo [0-9]*)" ;;
	USER) _wick_offer -u ;;
	*\|*) _wick_offer -W "$(tr '|' '\n' <<<"$1" | grep -v '[A-Z]')" ;;
	FILE | PATH) ;;
	*) compopt +o default 2>/dev/null ;;
	esac
}

_wick() {
	local wick=${COMP_WORDS[0]/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} flags letter name value i
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_wick_offer -W "--help --version $("$wick" --help 2>/dev/null |
			sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			((i + 1 < COMP_CWORD)) || _wick_offer -c
			return
		fi
	done

	# Bash makes three words of --flag=value.
	if [[ $current == = ]]; then
		current=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	flags=$("$wick" "${COMP_WORDS[1]}" --help 2>/dev/null |
		sed -nE 's/^  ((-.), |    )(--[a-z0-9-]+)( ([^ ]+))?.*/\2;\3;\5/p')
	while IFS=';' read -r letter name value; do
		if [[ $value && ($previous == "$name" || $previous == "$letter") ]]; then
			_wick_value "$value"
			return
		fi
	done <<<"$flags"
	if [[ $current == -* ]]; then
		_wick_offer -W "--help $(cut -d';' -f2 <<<"$flags")"
	fi
}

complete -o default -F _wick wick
