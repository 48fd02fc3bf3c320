// The world outside the application: services that can be down, and a record of what was done to them.

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

var folder string

type GatewayDown struct{ Step, Key, Request string }

func (e GatewayDown) Error() string {
	return fmt.Sprintf("503 from %s service for %s (request %s)", e.Step, e.Key, e.Request)
}

type switches struct {
	Outages  [][2]any
	Released []any
}

func readSwitches() (current switches) {
	if text, err := os.ReadFile(filepath.Join(folder, "switches.json")); err == nil {
		check(json.Unmarshal(text, &current))
	}
	return current
}

func note(kind, step, key string) {
	file := must(os.OpenFile(filepath.Join(folder, "effects.jsonl"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
	defer file.Close()
	check(json.NewEncoder(file).Encode([]string{kind, step, key}))
}

func perform(step, key string) (any, error) {
	concerns := func(only any) bool { return only == nil || only == key }
	note("attempt", step, key)
	if step == "lookup" {
		return nil, fmt.Errorf("no coupon for %s", key)
	}
	for _, outage := range readSwitches().Outages {
		if outage[0] == step && concerns(outage[1]) {
			return nil, GatewayDown{step, key, rand.Text()}
		}
	}
	for step == "block" && !slices.ContainsFunc(readSwitches().Released, concerns) {
		time.Sleep(50 * time.Millisecond)
	}
	note("effect", step, key)
	return object{"step": step, "key": key}, nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
