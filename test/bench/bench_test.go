package main

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestASideThatHasUsedItsBudgetRunsNoMore(t *testing.T) {
	turn := 0
	next := func() (int, error) { turn++; return turn, nil }
	for budget, want := range map[time.Duration][][]int{time.Hour: {{1, 3, 5}, {2, 4, 6}}, 0: {{1}, {2}}} {
		turn = 0
		got, err := alternate(&bench{runs: 3, budget: budget}, next, next)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with a budget of %s the turns were %v (%v), want %v", budget, got, err, want)
		}
	}
}

func TestTheTableJudgesMedians(t *testing.T) {
	ours := medians([]sample{{Wall: 9 * time.Second}, {Wall: time.Second}, {Wall: 2 * time.Second}})
	theirs := medians([]sample{{Wall: 8 * time.Second}, {Wall: 12 * time.Second}})
	text := new(table).add("row", []line{
		faster("A", "B", ours, theirs, 5), faster("A", "B", ours, theirs, 6), within(line{}, theirs.Wall, ours.Wall, 4),
	})
	for _, want := range []string{
		"| 5.0× faster | 5× faster | met | 3, 2 |", "| 6× faster | **missed** |", "| 5.0× | at most 4× | **missed** |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestTheCriticalPathIsTheLongestChainOfOperations(t *testing.T) {
	record := func(name, id string, needs ...schemas.Address) schemas.Record {
		return schemas.Record{
			Address: schemas.Address{Type: "t", Name: name}, ID: id,
			Place: schemas.Place{Block: name, DependsOn: needs},
		}
	}
	network := record("network", "p/networks/n")
	key := record("key", "p/secrets/k", network.Address)
	group := record("group", "p/groups/g", key.Address)
	records := []schemas.Record{
		network, key, group, record("rule", "p/rules/a", network.Address),
		record("last", "p/rules/b", schemas.Group("group")),
	}
	requests := []cloud.Request{{Path: "/v1/p/secrets", Mutating: true}, {Path: "/compute/v1/p/networks/n"}}
	for _, path := range strings.Fields("networks groups groups/g/addInstances rules rules") {
		requests = append(requests, cloud.Request{Path: "/compute/v1/p/" + path, Mutating: true})
	}
	if got := criticalPath(records, requests); got != 4 {
		t.Errorf("got %d operations, want one for the network, two for the group and one for the last rule", got)
	}
}
