# Writes each walk of stagecut-tutorial(7) to the file walk-N, a step on each line: "run FILE" for
# a literal block, "type TEXT" for an Ic, and "see TEXT" for a Ql.

# A macro's arguments as they are printed, without the punctuation that follows them.
function arguments(line) {
    sub(/^\.[A-Za-z]+ /, "", line)
    sub(/ [.,:;]$/, "", line)
    gsub(/"|\\&/, "", line)
    return line
}

/^\.Sh / { walk = $2 ~ /^(NAME|DESCRIPTION|SEE)$/ ? "" : "walk-" ++walks }
!walk { next }
/^\.Ed/ { close(block); block = "" }
block { gsub(/\\e/, "\\"); gsub(/\\&/, ""); print >block; next }
/^\.Bd -literal/ { block = "block-" ++blocks; print "run", block >walk }
/^\.Ic / { print "type", arguments($0) >walk }
/^\.Ql / { print "see", arguments($0) >walk }
