package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

// sendLogs answers requests for logs until ctx ends, whether or not the boot succeeds.
func (a *agent) sendLogs(ctx context.Context) {
	var answered string
	handle := func(metadata map[string]string) {
		request, found := node.ParseLogRequest(metadata[node.LogsKey])
		if !found || request.ID == answered {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		text, err := a.readLog(ctx, request)
		if err != nil {
			text += fmt.Sprintf("%sreading the log of %s: %v\n", node.LogPrefix, request.Unit, err)
		}
		config, _ := node.ParseConfig(metadata[node.EnvKey]) // without a bucket, the upload says what is wrong
		err = a.Google.Bucket(config.Bucket).Create(ctx, google.Object{Name: node.LogsPrefix + request.ID},
			strings.NewReader(text[max(len(text)-node.MaxLog, 0):]))
		if answered = request.ID; err != nil {
			log.Print("sending a log: ", err)
		}
	}
	for ctx.Err() == nil {
		_ = a.Google.WatchAttributes(ctx, handle) // the boot reports a metadata server that does not answer
		retry.Sleep(ctx, time.Second)
	}
}

func (a *agent) readLog(ctx context.Context, request node.LogRequest) (string, error) {
	switch {
	case request.Unit == node.BootUnit:
		return a.Host.Journal(ctx, "slipway-node", request.Lines)
	case slices.Contains(node.Services, request.Unit):
		return a.Host.Journal(ctx, request.Unit, request.Lines)
	case !slices.Contains(node.Pods, request.Unit):
		return "", errors.New("there is no such unit")
	}
	// Each run of the container has a file, and the lines of all start with their time.
	var lines []string
	for _, name := range a.Root.Glob("/var/log/pods/kube-system_" + request.Unit + "-*/" + request.Unit + "/*.log") {
		lines = slices.AppendSeq(lines, strings.Lines(a.fileTail(name, node.MaxLog)))
	}
	slices.SortStableFunc(lines, func(x, y string) int { return writtenAt(x).Compare(writtenAt(y)) })
	return strings.Join(lines[max(len(lines)-request.Lines, 0):], ""), nil
}

func writtenAt(line string) time.Time {
	stamp, _, _ := strings.Cut(line, " ")
	at, _ := time.Parse(time.RFC3339Nano, stamp) // a line that was cut comes first
	return at
}

// fileTail returns what can be read of the end of a file.
func (a *agent) fileTail(name string, size int64) string {
	file, err := os.Open(a.Root.Path(name))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-size, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(io.LimitReader(file, size))
	return string(data)
}
