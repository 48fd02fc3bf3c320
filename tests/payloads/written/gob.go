// Writes gob.json, encoding as the DBOS Go SDK does: go run gob.go > gob.json
package main

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"os"
	"time"
)

type Point struct{ X, Y int }
type Node struct {
	Name string
	Next *Node
}
type Box struct {
	Label   string
	Content any
	More    []any
}
type Unset struct {
	Count int
	Text  string
	On    bool
	Ratio float64
	List  []int
	Last  uint8
}
type Numbers struct {
	Min   int64
	Max   uint64
	Small float32
	Inf   float64
	Z     complex128
}
type Encoded struct {
	Zoned   time.Time
	Pointer *time.Time
	Big     big.Int
	Address net.IP
	Wait    time.Duration
}
type Wrapped struct {
	Op  string
	Err any
}

func main() {
	zoned := time.Date(2026, 7, 1, 12, 0, 0, 123456789, time.FixedZone("", -(3*3600+1800)))
	utc := zoned.UTC()
	values := map[string]any{
		"string":     "plain",
		"int":        -300,
		"array":      [3]int{1, 0, 3},
		"int keys":   map[int]string{7: "seven"},
		"struct key": map[Point]bool{{1, 2}: true},
		"recursive":  Node{"a", &Node{"b", nil}},
		"interfaces": Box{"outer", Box{"inner", Point{1, 2}, nil}, []any{Node{Name: "n"}, nil, 2.5, []string{"s"}}},
		"unset":      Unset{Last: 9},
		"numbers":    Numbers{math.MinInt64, math.MaxUint64, 0.5, math.Inf(-1), complex(1, -2)},
		"encoded":    &Encoded{zoned, &utc, *big.NewInt(-1 << 62), net.IPv4(192, 0, 2, 1).To4(), time.Second},
		"wrapped":    Wrapped{"charge", Point{3, 4}},
	}
	gob.Register(Point{})
	for _, value := range values {
		gob.Register(value)
	}
	written := map[string][]byte{}
	for name, value := range values {
		var stream bytes.Buffer
		if err := gob.NewEncoder(&stream).Encode(&value); err != nil {
			panic(err)
		}
		written[name] = stream.Bytes()
	}
	text, _ := json.MarshalIndent(written, "", " ")
	os.Stdout.Write(append(text, '\n'))
}
