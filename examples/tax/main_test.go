package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/demotest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

const (
	auto        = "/api/example/calculations/auto/tax"
	property    = "/api/example/calculations/property/tax"
	connecticut = `{"address":"1 Main St","city":"Cheshire","state":"CT","zip":"06410"}`
)

func TestDefaultTimeout(t *testing.T) {
	t.Parallel()
	program := proctest.Build(t, ".")
	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		s := demotest.Start(t, program, env)
		s.Want("POST", auto, `{"vin":"V1","zipCode":"06410"}`, 200, `{"amount":1000,`)
		s.Want("POST", auto, `{"vin":"V1","zipCode":"10001"}`, 200, `{"amount":200,`)

		before := time.Now()
		body := s.Want("POST", property, strings.Replace(connecticut, "CT", "NY", 1), 200, `{"amount":3000,"dateCalculated":`)
		var tax Tax
		if err := json.Unmarshal([]byte(body), &tax); err != nil || tax.DateCalculated.Before(before) {
			t.Errorf("answer = %s (error %v), want a date after %v", body, err, before)
		}

		s.Want("POST", auto, `{"zipCode":"06410"}`, 400, `for vin"`)
		s.Want("POST", property, `{"city":" ","state":"NY"}`, 400, `for address, city, zip"`)
		s.Want("POST", auto, `{"vin":`, 400, "JSON")
		s.Want("POST", auto, strings.Repeat(" ", 64<<10+1), 413, "64 KiB")

		s.Want("POST", property, connecticut, 504, "in time")
		s.Expect("calculation cancelled")
		s.Stop()
	})
}

func TestLongerTimeout(t *testing.T) {
	t.Parallel()
	program := proctest.Build(t, ".")
	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		s := demotest.Start(t, program, env, "-timeout", "50s")
		s.Want("POST", property, connecticut, 200, `{"amount":20500,`)
		s.Stop()
	})
}
