// The workflows that docs/testing.md lists. ../python/workflows.py has the same ones.

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

type handle = dbos.WorkflowHandle[any]

var workflows = map[string]dbos.Workflow[Args, any]{}

func init() {
	maps.Copy(workflows, map[string]dbos.Workflow[Args, any]{
		"checkout": checkout, "body_error": bodyError, "tolerant": tolerant, "refunding": refunding,
		"parallel": parallel, "parent": parent, "sleeper": sleeper, "receiver": receiver,
		"typed_receiver": typedReceiver, "event_waiter": eventWaiter, "publisher": publisher,
		"sender": sender, "blocker": blocker, "echo": echo,
	})
}

func register(ctx dbos.Context) {
	for name, workflow := range workflows {
		dbos.RegisterWorkflow(ctx, workflow, dbos.WithWorkflowName(name))
	}
	dbos.RegisterWorkflow(ctx, tick, dbos.WithWorkflowName("tick"))
}

func service(name, key string) dbos.Step[any] {
	return func(context.Context) (any, error) { return perform(name, key) }
}

// Runs the named steps in turn, up to the first that fails.
func steps(ctx dbos.Context, key string, names ...string) error {
	for _, name := range names {
		work, options := service(name, key), []dbos.StepOption{dbos.WithStepName(name)}
		if name == "charge_with_retries" {
			work = service("charge", key)
			options = append(options, dbos.WithStepMaxRetries(2), dbos.WithStepBaseInterval(10*time.Millisecond))
		}
		if _, err := dbos.RunAsStep(ctx, work, options...); err != nil {
			return err
		}
	}
	return nil
}

func await(child handle) (any, error) {
	return child.GetResult(dbos.WithHandlePollingInterval(pollInterval))
}

// Go would store a value beside an error.
func unless(err error, value any) (any, error) {
	if err != nil {
		return nil, err
	}
	return value, nil
}

func checkout(ctx dbos.Context, args Args) (any, error) {
	order, options := args.text(0), args.options(1)
	names := []string{"reserve"}
	if options["gift"] == true {
		names = append(names, "gift_wrap")
	}
	if options["retries"] == true {
		names = append(names, "charge_with_retries", "ship")
	} else {
		names = append(names, "charge", "ship")
	}
	return unless(steps(ctx, order, names...), object{"order": order, "shipped": true})
}

func bodyError(ctx dbos.Context, args Args) (any, error) {
	return nil, cmp.Or(steps(ctx, args.text(0), "reserve"), fmt.Errorf("invalid order %s", args.text(0)))
}

func tolerant(ctx dbos.Context, args Args) (any, error) {
	key := args.text(0)
	_ = steps(ctx, key, "lookup")
	err := steps(ctx, key, "charge")
	if err == nil && args.options(1)["raise"] == true {
		err = fmt.Errorf("invalid order %s", key)
	}
	return unless(err, key)
}

func refunding(ctx dbos.Context, args Args) (any, error) {
	key := args.text(0)
	if err := steps(ctx, key, "charge"); err != nil {
		return nil, err
	}
	if err := steps(ctx, key, "ship"); err != nil {
		return nil, cmp.Or(steps(ctx, key, "refund"), err)
	}
	return key, nil
}

func parallel(ctx dbos.Context, args Args) (any, error) {
	var running []<-chan dbos.StepOutcome[any]
	for _, name := range []string{"pack", "label", "invoice"} {
		outcome, err := dbos.Go(ctx, service(name, args.text(0)), dbos.WithStepName(name))
		if err != nil {
			return nil, err
		}
		running = append(running, outcome)
	}
	var first error
	for _, outcome := range running {
		first = cmp.Or(first, (<-outcome).Err)
	}
	return unless(first, args.text(0))
}

func startChild(ctx dbos.Context, key string, number int, options object) (handle, error) {
	id := fmt.Sprintf("%s.%d", must(dbos.GetWorkflowID(ctx)), number)
	key = fmt.Sprintf("%s.%d", key, number)
	name, args := or(options["child"], "checkout"), Args(or(options["args"], []any{key}))
	if depth := or(options["depth"], 1.0); depth > 1 {
		deeper := maps.Clone(options)
		deeper["depth"] = depth - 1
		name, args = "parent", Args{key, deeper}
	}
	if queue := or(options["queue"], ""); queue != "" {
		return dbos.Enqueue[any](ctx, queue, name, args, dbos.WithEnqueueWorkflowID(id))
	}
	return dbos.RunWorkflow(ctx, workflows[name], args, dbos.WithWorkflowID(id))
}

func parent(ctx dbos.Context, args Args) (any, error) {
	key, options := args.text(0), args.options(1)
	count := int(or(options["children"], 2.0))
	var running []handle
	results := []any{}
	for number := 1; number <= count; number++ {
		child, err := startChild(ctx, key, number, options)
		if err != nil {
			return nil, err
		}
		if running = append(running, child); number < count && options["sequential"] != true {
			continue
		}
		for _, child := range running {
			result, err := await(child)
			if err != nil && options["catch"] != true {
				return nil, err
			} else if err != nil {
				result = "failed"
			}
			results = append(results, result)
		}
		running = nil
	}
	return unless(steps(ctx, key, "report"), results)
}

func sleeper(ctx dbos.Context, args Args) (any, error) {
	_, err := dbos.Sleep(ctx, args.wait(0))
	return unless(err, "awake")
}

func receiver(ctx dbos.Context, args Args) (any, error) {
	var messages []any
	for range int(or(args.at(2), 1.0)) {
		message, err := dbos.Recv[any](ctx, args.text(0), args.wait(1))
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	if len(messages) == 1 {
		return messages[0], nil
	}
	return messages, nil
}

type Approval struct {
	By     string `json:"by"`
	Amount int    `json:"amount"`
}

func typedReceiver(ctx dbos.Context, args Args) (any, error) {
	approval, err := dbos.Recv[Approval](ctx, args.text(0), args.wait(1))
	return unless(err, fmt.Sprintf("%s approved %d", approval.By, approval.Amount))
}

func eventWaiter(ctx dbos.Context, args Args) (any, error) {
	return dbos.GetEvent[any](ctx, args.text(0), args.text(1), args.wait(2))
}

func publisher(ctx dbos.Context, args Args) (any, error) {
	key := args.text(0)
	before := cmp.Or(
		dbos.SetEvent(ctx, "status", "started"),
		dbos.WriteStream(ctx, "progress", object{"percent": 50}),
		steps(ctx, key, "charge"),
	)
	if before != nil {
		return nil, before
	}
	return unless(cmp.Or(
		dbos.SetEvent(ctx, "status", "done"),
		dbos.SetEvent(ctx, "receipt", object{"key": key, "total": 42}),
		dbos.WriteStream(ctx, "progress", object{"percent": 100}),
		dbos.CloseStream(ctx, "progress"),
		dbos.WriteStream(ctx, "log", "still open"),
	), key)
}

func sender(ctx dbos.Context, args Args) (any, error) {
	return unless(dbos.Send(ctx, args.text(0), args.at(1), args.text(2)), "sent")
}

func blocker(ctx dbos.Context, args Args) (any, error) {
	return unless(steps(ctx, args.text(0), "reserve", "block"), args.text(0))
}

func echo(_ dbos.Context, args Args) (any, error) {
	return append([]any{}, args...), nil
}

func tick(ctx dbos.Context, input dbos.ScheduledWorkflowInput) (any, error) {
	at := input.ScheduledTime.Format(time.RFC3339Nano)
	context, err := dbos.DecodeScheduleContext[any](input)
	return unless(
		cmp.Or(err, steps(ctx, at, "report")),
		object{"is_date": !input.ScheduledTime.IsZero(), "time_type": "Time", "time": at, "context": context},
	)
}
