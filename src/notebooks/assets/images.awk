# Lists the images that a Dockerfile names in FROM, COPY --from and RUN --mount, one on each line.
# buildah cannot list them without running the file.

# With the defaults of the arguments. What it cannot expand stays, and is not listed.
function expand(text,    done, reference, name, fallback) {
  while (match(text, /\$[A-Za-z_][A-Za-z0-9_]*|\$[{][A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?[}]/)) {
    done = done substr(text, 1, RSTART - 1)
    reference = name = substr(text, RSTART, RLENGTH)
    text = substr(text, RSTART + RLENGTH)
    gsub(/^\$[{]?|[}]$/, "", name)
    fallback = index(name, ":-") ? substr(name, index(name, ":-") + 2) : name in arguments ? "" : reference
    sub(/:-.*/, "", name)
    done = done (name in arguments && arguments[name] != "" ? arguments[name] : fallback)
  }
  return done text
}

function list(image) {
  image = expand(image)
  if (image ~ /^[A-Za-z0-9][A-Za-z0-9._:\/@-]*$/ && image !~ /^([0-9]+|scratch)$/ && !(tolower(image) in known)) {
    known[tolower(image)]
    print image
  }
}

function instruction(line,    words, count, at, keyword, equals, name) {
  gsub(/["']/, "", line)
  count = split(line, words)
  keyword = toupper(words[1])
  for (at = 2; keyword == "ARG" && at <= count; at++) {
    equals = index(words[at], "=")
    name = equals ? substr(words[at], 1, equals - 1) : words[at]
    # A stage that declares an argument again does not change it for a later FROM.
    if (!(name in arguments)) arguments[name] = equals ? expand(substr(words[at], equals + 1)) : ""
  }
  for (at = 2; words[at] ~ /^--/; at++)
    if (match(words[at], /(^--|[=,])from=[^,]+/)) {
      line = substr(words[at], RSTART, RLENGTH)
      list(substr(line, index(line, "from=") + 5))
    }
  # Other forms are lines of a script in a heredoc, such as "from os import path".
  if (keyword == "FROM" && (at == count || (at + 2 == count && toupper(words[at + 1]) == "AS"))) {
    list(words[at])
    if (at < count) known[tolower(words[count])]
  }
}

NR == 1 { sub(/^[^ -~]+/, "") } # a byte order mark
{ sub(/[ \t\r]+$/, "") }
/^[ \t]*(#|$)/ { next }
/\\$/ { sub(/\\$/, ""); held = held $0; next }
{ instruction(held $0); held = "" }
