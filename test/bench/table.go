package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// line is one line of the table.
type line struct{ work, ours, theirs, ratio, target, result, runs string }

// judged gives the line a target.
func (l line) judged(target string, met bool) line {
	if l.target, l.result = target, "met"; !met {
		l.result = "**missed**"
	}
	return l
}

// faster compares times with a peer's. A factor of 0 sets no target.
func faster(work, peer string, ours, theirs figure, factor float64) line {
	ratio := float64(theirs.Wall) / float64(ours.Wall)
	l := line{
		work: work, ours: ours.time(), theirs: peer + ": " + theirs.time(), ratio: times(ratio) + " faster",
		runs: runs(ours, theirs),
	}
	if factor == 0 {
		return l
	}
	return l.judged(fmt.Sprintf("%g× faster", factor), ratio >= factor)
}

// within gives the line a ratio that has a limit.
func within[N ~int64](l line, ours, base N, limit float64) line {
	ratio := float64(ours) / float64(base)
	l.ratio = times(ratio)
	return l.judged(fmt.Sprintf("at most %g×", limit), ratio <= limit)
}

func times(ratio float64) string {
	if ratio < 2 {
		return fmt.Sprintf("%.2f×", ratio)
	}
	return fmt.Sprintf("%.1f×", ratio)
}

func runs(ours, theirs figure) string { return fmt.Sprintf("%d, %d", ours.runs, theirs.runs) }

func (f figure) time() string { return fmt.Sprintf("%s (CPU %s)", seconds(f.Wall), seconds(f.CPU)) }

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

const mebibyte = 1 << 20

func size(bytes int64) string {
	if bytes < 20*mebibyte {
		return fmt.Sprintf("%.2f MiB", float64(bytes)/mebibyte)
	}
	return fmt.Sprintf("%d MiB", bytes/mebibyte)
}

type table struct {
	host   string
	runs   int
	budget time.Duration
	body   strings.Builder
}

// add returns the text that it adds.
func (t *table) add(name string, lines []line) (text string) {
	name = "`" + name + "`"
	for _, l := range lines {
		cells := []string{name, l.work, l.ours, l.theirs, l.ratio, l.target, l.result, l.runs}
		text += "| " + strings.Join(cells, " | ") + " |\n"
		name = ""
	}
	t.body.WriteString(text)
	return text
}

func (t *table) String() string {
	return fmt.Sprintf(`%s
Medians of up to %d runs. A side is not run again once it has taken %s, so the last column gives each side's count.

| Row | Work | Slipway | Against | Ratio | Target | Result | Runs |
|---|---|---|---|---|---|---|---|
%s`, t.host, t.runs, t.budget, t.body.String())
}

// describeHost gives the load too, since figures from a busy machine mean little.
func describeHost() string {
	find := func(file, pattern string) string {
		text, _ := os.ReadFile("/proc/" + file) // only Linux has it
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	memory := find("meminfo", `MemTotal:\s*(\d+)`)
	if kibibytes, err := strconv.Atoi(memory); err == nil {
		memory = fmt.Sprintf("%.0f GiB", float64(kibibytes)/mebibyte)
	}
	return fmt.Sprintf("Hardware: %d cores (%s), memory %s, %s/%s, %s. Load at the start: %s.", runtime.NumCPU(),
		find("cpuinfo", `model name\s*: (.*)`), memory, runtime.GOOS, runtime.GOARCH, runtime.Version(),
		find("loadavg", `^(\S+)`))
}
