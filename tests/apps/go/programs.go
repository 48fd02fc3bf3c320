// Interprets the programs of tests/actions/programs/generator.py, which defines each operation.

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

type operation struct {
	Op, Name, Key, Wait  string
	Queued, Peek         bool
	Ms                   time.Duration
	Steps, Body, Between []operation
	Programs             []json.RawMessage
}

func init() { workflows["program"] = program }

func program(ctx dbos.Context, args Args) (any, error) {
	var body []operation
	check(json.Unmarshal([]byte(args.text(0)), &body))
	words, err := run(ctx, body)
	return unless(err, words)
}

func run(ctx dbos.Context, body []operation) ([]any, error) {
	words := []any{}
	for _, op := range body {
		noted, err := op.run(ctx)
		if err != nil {
			return nil, err
		}
		words = append(words, noted...)
	}
	return words, nil
}

func (op operation) run(ctx dbos.Context) ([]any, error) {
	switch op.Op {
	case "step":
		return []any{op.Key}, steps(ctx, op.Key, op.Name)
	case "parallel":
		return op.parallel(ctx)
	case "attempts":
		err := steps(ctx, op.Key, op.Name)
		for left := 2; err != nil && left > 0; left-- {
			err = cmp.Or(nap(ctx, 10), steps(ctx, op.Key, op.Name))
		}
		return []any{op.Key}, err
	case "tolerate":
		_ = steps(ctx, op.Key, "lookup")
		return []any{"missing"}, nil
	case "wrap":
		words, err := run(ctx, op.Body)
		if err != nil {
			return nil, errors.New("the order could not be handled")
		}
		return words, nil
	case "saga":
		words, err := run(ctx, op.Body)
		if err != nil {
			return nil, cmp.Or(steps(ctx, op.Key, "refund"), err)
		}
		return words, nil
	case "sleep":
		return nil, nap(ctx, op.Ms)
	case "send":
		return nil, dbos.Send(ctx, must(dbos.GetWorkflowID(ctx)), op.Key, op.Key)
	case "recv":
		message, err := dbos.Recv[string](ctx, op.Key, 20*time.Second)
		return []any{message}, err
	case "publish":
		return nil, cmp.Or(dbos.SetEvent(ctx, op.Key, op.Key), dbos.WriteStream(ctx, "log", op.Key))
	case "children":
		return op.children(ctx)
	}
	return nil, fmt.Errorf("unknown operation %s", op.Op)
}

func nap(ctx dbos.Context, milliseconds time.Duration) error {
	_, err := dbos.Sleep(ctx, milliseconds*time.Millisecond)
	return err
}

// With more than two steps, it first takes whichever ends first with Select.
func (op operation) parallel(ctx dbos.Context) (words []any, first error) {
	var selectable, awaited []<-chan dbos.StepOutcome[string]
	for _, step := range op.Steps {
		running, err := dbos.Go(ctx, func(context.Context) (string, error) {
			time.Sleep(50 * time.Millisecond)
			if _, err := perform(step.Name, step.Key); err != nil {
				return "", err
			}
			return step.Key, nil
		}, dbos.WithStepName(step.Name))
		if err != nil {
			return nil, err
		}
		// Select drains the channels that lose, so it gets copies.
		one, other := make(chan dbos.StepOutcome[string], 1), make(chan dbos.StepOutcome[string], 1)
		go func() {
			outcome := <-running
			one <- outcome
			other <- outcome
		}()
		selectable, awaited = append(selectable, one), append(awaited, other)
	}
	if len(op.Steps) > 2 {
		_, first = dbos.Select(ctx, selectable)
	}
	for _, running := range awaited {
		outcome := <-running
		words, first = append(words, outcome.Result), cmp.Or(first, outcome.Err)
	}
	return words, first
}

func (op operation) start(ctx dbos.Context, body json.RawMessage) (handle, error) {
	if op.Queued {
		return dbos.Enqueue[any](ctx, "programs", "program", Args{string(body)})
	}
	return dbos.RunWorkflow(ctx, workflows["program"], Args{string(body)})
}

func poll(ctx dbos.Context, child handle) error {
	for {
		status, err := child.GetStatus()
		if err != nil {
			return err
		}
		switch status.Status {
		case dbos.WorkflowStatusSuccess:
			return nil
		case dbos.WorkflowStatusPending, dbos.WorkflowStatusEnqueued:
			if err := nap(ctx, 500); err != nil {
				return err
			}
		default:
			return errors.New("a child did not succeed")
		}
	}
}

func (op operation) children(ctx dbos.Context) ([]any, error) {
	var children []handle
	for _, body := range op.Programs {
		child, err := op.start(ctx, body)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	if op.Peek {
		status, err := children[0].GetStatus()
		if err == nil {
			children[0], err = dbos.RetrieveWorkflow[any](ctx, status.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	words, err := run(ctx, op.Between)
	if err == nil && op.Wait == "first" {
		if err = steps(ctx, op.Key, "report"); err == nil {
			_, err = await(children[0])
		}
		if err == nil { // a handle gives its result once
			children[0], err = dbos.RetrieveWorkflow[any](ctx, children[0].GetWorkflowID())
		}
	}
	for _, child := range children {
		if err == nil && op.Wait == "poll" {
			err = poll(ctx, child)
		}
	}
	for _, child := range children {
		if err == nil {
			var result any
			result, err = await(child)
			words = append(words, or(result, []any{})...)
		}
	}
	return words, err
}
