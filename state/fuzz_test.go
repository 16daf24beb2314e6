package state

import (
	"fmt"
	"testing"
)

const (
	seedRecord = `{"address":"a.b[\"k\"]","id":"x",` +
		`"attributes":{"n":9007199254740993,"s":["(sensitive value)"]},` +
		`"block":"b","depends_on":["group.g"],"retired":true,` +
		`"pending":{"action":"create","request_id":"r"}}`
	seedSnapshot = `{"format":1,"serial":1,"owner":{"cluster":"demo","uid":"u"},"project":"p","records":[` +
		seedRecord + `],"outputs":{"o":1.5}}`
	seedBatch = `{"format":1,"serial":2,"entries":[{"put":[` +
		seedRecord + `]},{"drop":[{"address":"a.b"}]},{"outputs":{}},{"plan":"id"}]}`
)

// survivesFolding fails if a state that was accepted could be written back as one that is refused, or as another.
func survivesFolding(t *testing.T, c *contents) {
	written, err := c.snapshot().Encode()
	check(t, err)
	again, err := decodeSnapshot(written)
	check(t, err)
	same(t, again.serial, c.serial)
	for key, record := range c.records {
		if kept, ok := again.records[key]; !ok || kept.ID != record.ID || len(kept.Attrs) != len(record.Attrs) {
			t.Fatalf("%v is %v after\n%s", record, kept, written)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add([]byte(seedSnapshot))
	f.Add([]byte(`{"format":2}`))
	f.Add([]byte(`{"format":1,"records":[{"address":"a.b","depends_on":[null]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := decodeSnapshot(data); err == nil {
			survivesFolding(t, c)
		}
	})
}

// FuzzJournal gives one line a right checksum, which the fuzzer would never find, and takes the rest as it comes.
func FuzzJournal(f *testing.F) {
	f.Add([]byte(seedBatch), fmt.Appendf(nil, "%s %s\n", checksum([]byte(seedBatch)), seedBatch))
	f.Add([]byte(seedBatch), []byte(`0000 {"format":1,"ser`))
	f.Add([]byte(`{"format":1,"serial":2,"entries":[{"put":[{}]}]}`), []byte{})
	f.Fuzz(func(t *testing.T, body, rest []byte) {
		c, err := decodeSnapshot([]byte(seedSnapshot))
		check(t, err)
		if c.replay(fmt.Appendf(nil, "%s %s\n%s", checksum(body), body, rest)) == nil {
			survivesFolding(t, c)
		}
	})
}
