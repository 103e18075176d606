#!/bin/bash
# Runs a `go build -v` and turns its thousands of lines into a count.
set -o pipefail
"$@" 2>&1 | {
	count=0 shown=$SECONDS
	while IFS= read -r line; do
		if [[ $line != "go: downloading "* && $line == *[\ :]* ]]; then
			echo "$line" >&2
			continue
		fi
		count=$((count + 1))
		if [[ -t 1 ]]; then
			printf '\r\033[K  %ds, %d packages: %.60s' "$SECONDS" "$count" "$line"
		elif ((SECONDS - shown >= 15)); then
			echo "  ${SECONDS}s, $count packages: $line"
			shown=$SECONDS
		fi
	done
	if [[ -t 1 ]]; then printf '\r\033[K'; fi
}
