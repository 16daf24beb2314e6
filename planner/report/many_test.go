package report

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOneCommentNamesEveryClusterAndLeadsWithFailures(t *testing.T) {
	outcomes := []Outcome{{Dir: "quiet", Review: reviewOf(planOf())}}
	for i := range 20 {
		outcomes = append(outcomes, Outcome{Dir: fmt.Sprint("env-", i), Review: reviewOf(newCluster())})
	}
	outcomes = append(outcomes, Outcome{Dir: "<b>bad", Error: "```\n<script>"})
	var text strings.Builder
	check(t, ManyMarkdown(&text, outcomes, 2*LeastSize, false))
	got := text.String()
	if size := utf8.RuneCountInString(got); size > 2*LeastSize || !strings.Contains(got, "Left out to fit") {
		t.Errorf("the comment has %d characters:\n%s", size, got)
	}
	if html := rendered(t, got); strings.Contains(html, "<b>") || strings.Contains(html, "<script>") ||
		strings.Index(html, "bad") > strings.Index(html, "env-0") {
		t.Errorf("the failure is not first, or is not plain text:\n%s", html)
	}

	text.Reset()
	check(t, ManyText(&text, outcomes, Style{}))
	_, summary, _ := strings.Cut(text.String(), "=== 22 clusters ===\n")
	if strings.Count(summary, "\n") != len(outcomes) || strings.Contains(text.String(), Heading("quiet")) {
		t.Errorf("want a line for each cluster, and no more of one with no change:\n%s", &text)
	}
}
