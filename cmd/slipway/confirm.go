package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

var (
	errNoTerminal = errors.New("nothing was changed, because there is no terminal to ask on: add --auto-approve")
	errCancelled  = errors.New("cancelled: nothing was changed")
)

// keyboard is shared, since a reader may take more than one line.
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
		if strings.HasSuffix(line, "\n") { // an answer cut short is none
			return strings.TrimSpace(line), nil
		}
	}
	say("")
	return "", errCancelled
}

// confirm asks a question on the terminal, and fails unless the answer is yes.
func confirm(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) {
		return errNoTerminal
	}
	if answer, _ := ask(ctx, "\n"+question+" Type yes to go ahead: "); answer != "yes" {
		return errCancelled
	}
	return nil
}
