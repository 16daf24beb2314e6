package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// The app is the engine.UI. Results go to standard output, and all else to standard error.

func (a *app) Diagnose(diags spec.Diagnostics) { diags.Write(os.Stderr, a.style(os.Stderr).Color) }

func (*app) Notice(text string) { fmt.Fprintln(os.Stderr, report.Clean(text)) }

func (*app) Result(text string) error {
	_, err := fmt.Print(report.Clean(text))
	return err
}

func (a *app) Show(review *report.Review) error { return review.Text(os.Stdout, a.planStyle()) }

func (a *app) Watch(steps int) engine.Progress {
	width := func() int { return columns(os.Stderr) }
	return report.NewProgress(os.Stderr, steps, isLive(os.Stderr) && !a.verbose, width, a.style(os.Stderr))
}

func (a *app) Confirm(ctx context.Context, question string) error {
	if !a.input || !isTerminal(os.Stdin) {
		return errors.New("nothing was changed, because there is no terminal to ask on: add --auto-approve")
	}
	if answer, _ := ask(ctx, "\n"+question+" Type yes to go ahead: "); answer != "yes" {
		return errCancelled
	}
	return nil
}

var errCancelled = errors.New("cancelled: nothing was changed")

// keyboard is shared, since a buffered reader may read past the line that it returns.
var keyboard = bufio.NewReader(os.Stdin)

// ask prints a prompt, and returns the line that is typed.
func ask(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	lines := make(chan string, 1)
	go func() {
		line, _ := keyboard.ReadString('\n')
		lines <- line
	}()
	select {
	case <-ctx.Done():
	case line := <-lines:
		if strings.HasSuffix(line, "\n") { // otherwise the input ended before an answer
			return strings.TrimSpace(line), nil
		}
	}
	fmt.Fprintln(os.Stderr)
	return "", errCancelled
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printList prints what a call returned, as JSON or as a table.
func printList[T any](list T, err error, asJSON bool, table func(io.Writer, T) error) error {
	if err != nil {
		return err
	} else if asJSON {
		return printJSON(list)
	}
	return table(os.Stdout, list)
}
