package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

var errNoTerminal = errors.New("nothing was changed, because there is no terminal to ask on: add --auto-approve")

// confirm asks a question on the terminal, and fails unless the answer is yes.
func confirm(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) {
		return errNoTerminal
	}
	fmt.Fprintf(os.Stderr, "\n%s Type yes to go ahead: ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // an answer cut short is no yes
		answers <- line
	}()
	select {
	case <-ctx.Done():
		say("")
	case answer := <-answers:
		if strings.TrimSpace(answer) == "yes" {
			return nil
		}
	}
	return errors.New("cancelled: nothing was changed")
}
