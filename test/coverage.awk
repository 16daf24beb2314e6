# Reads a Go coverage profile, prints the share of covered statements in each of `folders`, and fails if one is
# below `least` percent. A block is in the profile once for each test program, and is covered if any of them ran it.
NR > 1 {
  statements[$1] = $2
  runs[$1] += $3
}

END {
  count = split(folders, names)
  for (i = 1; i <= count; i++) {
    all = covered = 0
    for (block in statements) {
      if (index(block, module "/" names[i] "/") == 1) {
        all += statements[block]
        covered += runs[block] ? statements[block] : 0
      }
    }
    share = all ? 100 * covered / all : 0
    printf "%-16s %5.1f%% of %d statements%s\n", names[i], share, all, share < least ? ": below " least "%" : ""
    failed += share < least
  }
  exit failed > 0
}
