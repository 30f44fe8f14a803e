#!/bin/sh
# Follows stagecut-tutorial(7) in a terminal of 80 x 24, and takes the README's screen. After a
# change that is meant, mend the page's text; STAGECUT_UPDATE=1 writes the README's screen anew.
# shellcheck source=tests/support/terminal.sh
. "${STAGECUT_SOURCE:-.}/tests/support/terminal.sh"

# So that a slow machine proves what a fast one does.
mkdir -p patient/stagecut
echo 'set time-limit 10' >patient/stagecut/startup

# A long line of an export continues on the next row.
has_text() { screen | awk '{ printf "%-80s", $0 }' | grep -q -F -e "$1"; }

type_step() {
    case $1 in
    [:/]*) type_line "$1" ;;
    *) keys -l -- "$(echo "$1" | tr -d ' ')" ;;
    esac
}

follow() {
    grep -q '^see ' "$1"
    while read -r step text <&3; do
        echo "$step $text"
        case $step in
        run) open 80 24 "XDG_CONFIG_HOME=$work/patient; export XDG_CONFIG_HOME; . ./$text" ;;
        type) type_step "$text" ;;
        see) eventually has_text "$text" ;;
        esac
    done 3<"$1"
    see '^status 0'
}

# The 24 lines after the README's first command that is shown with a prompt.
readme=$source_folder/README
readme_screen() { grep -m1 -A25 '^    \$ ' "$readme" | tail -n 24; }
is_readme_screen() { [ "$(screen)" = "$(readme_screen)" ]; }

update_readme() {
    sleep 1
    line=$(grep -n -m1 '^    \$ ' "$readme" | cut -d: -f1)
    { head -n $((line + 1)) "$readme" && screen && tail -n +$((line + 26)) "$readme"; } >README
    cp README "$readme"
}

take_readme_screen() {
    open 80 24 "$(sed -n 's/^    \$ //p' "$readme")"
    keys j j i
    if [ -n "${STAGECUT_UPDATE:-}" ]; then update_readme; fi
    eventually is_readme_screen
}

awk -f "$source_folder/tests/tutorial/steps.awk" "$source_folder/man/stagecut-tutorial.7"
for walk in walk-1 walk-2 walk-3 walk-4; do
    check "$walk" follow "$walk"
done
check "the README's screen" take_readme_screen
terminal kill-server
finish
