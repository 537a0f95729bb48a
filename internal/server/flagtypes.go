package server

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/mvd/mvd/internal/memory"
)

// Count returns a flag for a whole number, 0 or more.
func Count(n *int) pflag.Value { return count{n, 0} }

type count struct {
	to    *int
	least int
}

func (c count) Set(text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < c.least {
		return fmt.Errorf("expected a whole number, %d or more", c.least)
	}
	*c.to = n
	return nil
}

func (c count) String() string { return strconv.Itoa(*c.to) }
func (count) Type() string     { return "int" }

type size struct{ to *int64 }

func (s size) Set(text string) error {
	bytes, err := memory.ParseSize(text)
	if err == nil {
		*s.to = int64(bytes)
	}
	return err
}

func (s size) String() string { return memory.Size(*s.to).String() }
func (size) Type() string     { return "size" }

// duration is Go's, with days.
type duration struct {
	to    *time.Duration
	least time.Duration
}

func (d duration) Set(text string) error {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	value, err := time.ParseDuration(text)
	if days, bad := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); bad == nil && strings.HasSuffix(text, "d") && math.Abs(days) < 100_000 {
		value, err = time.Duration(days*float64(day)), nil
	}
	switch {
	case err != nil:
		return errors.New("expected a duration with its unit, such as 500ms, 30s, 5m, 12h or 7d")
	case value < d.least:
		return fmt.Errorf("expected at least %s", d.least)
	}
	*d.to = value
	return nil
}

func (d duration) String() string {
	if *d.to > 0 && *d.to%day == 0 {
		return fmt.Sprintf("%dd", *d.to/day)
	}
	return d.to.String()
}

func (duration) Type() string { return "duration" }
