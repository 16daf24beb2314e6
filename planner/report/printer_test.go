package report

import "testing"

func TestTextIsMeasuredInTerminalColumns(t *testing.T) {
	for _, test := range []struct {
		text    string
		columns int
		want    string
	}{
		{"abcdef", 6, "abcdef"},
		{"abcdefg", 6, "abc..."},
		{"abcdefg", 2, ".."},
		{"abcdefg", 0, ""},
		{"世界世界", 8, "世界世界"},
		{"世界世界", 6, "世..."},
		{"e\u0301e\u0301e\u0301", 3, "e\u0301e\u0301e\u0301"},
		{"±±±±", 4, "±±±±"}, // an East Asian locale would give each two columns
	} {
		if got := fit(test.text, test.columns); got != test.want {
			t.Errorf("%q in %d columns: got %q, want %q", test.text, test.columns, got, test.want)
		}
	}
	p := &printer{Style: Style{Width: 9}}
	p.prose(0, 0, plain.of("世界 世界 世界 ±±±±"))
	if got, want := p.out.String(), "世界 世界\n世界 ±±±±\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
