package main

import (
	"encoding/json"
	"time"
)

type object = map[string]any

// Args stands in for positional arguments, since a Go workflow has one input.
// A lone argument is stored bare, as an ordinary Go workflow's is.
type Args []any

func (args Args) MarshalJSON() ([]byte, error) {
	if _, isList := args.at(0).([]any); len(args) == 1 && !isList {
		return json.Marshal(args[0])
	}
	return json.Marshal([]any(args))
}

func (args *Args) UnmarshalJSON(text []byte) error {
	var value any
	err := json.Unmarshal(text, &value)
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	*args = list
	return err
}

func (args Args) at(index int) any {
	if index < len(args) {
		return args[index]
	}
	return nil
}

func (args Args) text(index int) string    { return or(args.at(index), "") }
func (args Args) options(index int) object { return or(args.at(index), object{}) }

// A wait lasts a day unless it is given.
func (args Args) wait(index int) time.Duration { return seconds(or(args.at(index), 86400.0)) }

func or[T any](value any, otherwise T) T {
	if typed, ok := value.(T); ok {
		return typed
	}
	return otherwise
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
