// The test application for the Go SDK: one JSON command a line on stdin.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

const pollInterval = 100 * time.Millisecond

var app dbos.Context

// Nil in releases without partition limits.
var withPartitionConcurrency func(int) dbos.QueueOption

type request struct {
	Command   string
	Arguments object
}

func launch(given object) any {
	if given["custom_serializer"] != false {
		panic("Only the Python application has a custom serializer")
	}
	folder = given["folder"].(string)
	app = must(dbos.NewContext(context.Background(), dbos.Config{
		AppName:                  given["name"].(string),
		DatabaseURL:              strings.Replace(given["url"].(string), "sqlite:///", "sqlite:", 1),
		DatabaseSchema:           given["schema"].(string),
		ApplicationVersion:       or(given["version"], ""),
		ExecutorID:               or(given["executor_id"], ""),
		SchedulerPollingInterval: pollInterval,
		Logger:                   slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}))
	register(app)
	check(dbos.Launch(app))
	return dbos.GetApplicationVersion(app)
}

// Adds the option for a value that was given.
func add[Value, Option any](options *[]Option, value any, option func(Value) Option) {
	if value != nil {
		*options = append(*options, option(value.(Value)))
	}
}

func whole[Number int | uint, Option any](option func(Number) Option) func(float64) Option {
	return func(number float64) Option { return option(Number(number)) }
}

func start(given object) any {
	var options []dbos.WorkflowOption
	add(&options, given["id"], dbos.WithWorkflowID)
	add(&options, given["attributes"], dbos.WithWorkflowAttributes)
	add(&options, given["user"], dbos.WithAuthenticatedUser)
	add(&options, given["user"], func(string) dbos.WorkflowOption { return dbos.WithAuthenticatedRoles("customer") })
	add(&options, given["priority"], whole(dbos.WithPriority))
	add(&options, given["partition_key"], dbos.WithQueuePartitionKey)
	add(&options, given["dedup"], dbos.WithDeduplicationID)
	add(&options, given["delay"], func(delay float64) dbos.WorkflowOption { return dbos.WithDelay(seconds(delay)) })
	add(&options, given["queue"], func(name string) dbos.WorkflowOption {
		return dbos.WithQueue(must(dbos.RetrieveQueue(app, name)))
	})
	ctx := app
	if timeout, ok := given["timeout"].(float64); ok {
		ctx, _ = dbos.WithTimeout(app, seconds(timeout))
	}
	workflow := workflows[given["workflow"].(string)]
	return must(dbos.RunWorkflow(ctx, workflow, Args(given["args"].([]any)), options...)).GetWorkflowID()
}

func registerQueue(given object) any {
	options := []dbos.QueueOption{dbos.WithQueueBasePollingInterval(pollInterval), dbos.WithPriorityEnabled()}
	add(&options, given["concurrency"], whole(dbos.WithGlobalConcurrency))
	add(&options, given["worker_concurrency"], whole(dbos.WithWorkerConcurrency))
	add(&options, given["partition_concurrency"], whole(withPartitionConcurrency))
	add(&options, given["rate_limit"], func(rate []any) dbos.QueueOption {
		return dbos.WithRateLimiter(&dbos.RateLimiter{Limit: int(rate[0].(float64)), Period: seconds(rate[1].(float64))})
	})
	if given["partition_queue"] == true {
		options = append(options, dbos.WithPartitionQueue())
	}
	return must(dbos.RegisterQueue(app, given["name"].(string), options...)).GetName()
}

func createSchedule(given object) any {
	check(dbos.CreateSchedule(app, dbos.ScheduleSpec{
		ScheduleName:      given["name"].(string),
		Schedule:          given["cron"].(string),
		WorkflowName:      given["workflow"].(string),
		Context:           given["context"],
		CronTimezone:      or(given["timezone"], ""),
		AutomaticBackfill: given["automatic_backfill"] == true,
		QueueName:         or(given["queue"], ""),
	}))
	return nil
}

func date(value any) time.Time {
	return must(time.Parse(time.RFC3339, value.(object)["$date"].(string)))
}

func call(given object) any {
	args := Args(given["args"].([]any))
	target := args.text(0)
	switch method := given["method"]; method {
	case "send":
		check(dbos.Send(app, target, args.at(1), args.text(2)))
	case "cancel_workflow":
		check(dbos.CancelWorkflow(app, target))
	case "resume_workflow":
		return must(dbos.ResumeWorkflow[any](app, target)).GetWorkflowID()
	case "fork_workflow":
		return must(dbos.ForkWorkflow[any](app, dbos.ForkWorkflowInput{
			OriginalWorkflowID: target, StartStep: uint(args[1].(float64)), ForkedWorkflowID: or(given["id"], ""),
		})).GetWorkflowID()
	case "list_workflows":
		return must(dbos.ListWorkflows(app))
	case "list_schedules":
		return must(dbos.ListSchedules(app))
	case "pause_schedule":
		check(dbos.PauseSchedule(app, target))
	case "trigger_schedule":
		return must(dbos.TriggerSchedule[any](app, target)).GetWorkflowID()
	case "backfill_schedule":
		return must(dbos.BackfillSchedule(app, target, date(args[1]), date(args[2])))
	default:
		panic(fmt.Sprint("The Go application cannot call ", method))
	}
	return nil
}

var commands = map[string]func(object) any{
	"launch":          launch,
	"start":           start,
	"register_queue":  registerQueue,
	"create_schedule": createSchedule,
	"call":            call,
	"result": func(given object) any {
		return must(await(must(dbos.RetrieveWorkflow[any](app, given["id"].(string)))))
	},
	// The SDK waits for running workflows, and some of ours wait for a day.
	"shutdown": func(object) any { return dbos.Shutdown(app, time.Second) == nil },
}

func answer(asked request) (reply object) {
	defer func() {
		if failure := recover(); failure != nil {
			reply = object{"error": fmt.Sprintf("%T: %v", failure, failure)}
		}
	}()
	return object{"result": commands[asked.Command](asked.Arguments)}
}

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var asked request
		if input.Decode(&asked) != nil {
			return
		}
		// Commands run aside, so that the end of stdin is noticed even during one that blocks.
		go func() { check(output.Encode(answer(asked))) }()
	}
}
