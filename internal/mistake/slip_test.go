package mistake

import "testing"

func TestIsSlip(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		want bool
	}{
		{"Billing", "billing", true},
		{"audit_trail", "audit-trail", true},
		{"biling", "billing", true},
		{"billinh", "billing", true},
		{"AutoTxa", "AutoTax", true},
		{"routedtaks", "RoutedTask", true},
		{"créér", "créer", true},
		{"shipping", "billing", false},
		{"billing2", "billing", false},
		{"shard12", "shard21", false},
		{"orders-eu", "orders-au", false},
		{"orders-a", "orders", false},
		{"PlanA", "PlanB", false},
		{"tax", "fax", false},
		{"UserLocked", "UserUnlocked", false},
		{"", "billing", false},
	} {
		if got, back := IsSlip(tc.a, tc.b), IsSlip(tc.b, tc.a); got != tc.want || back != tc.want {
			t.Errorf("IsSlip(%q, %q) = %v, and %v the other way round; want %v", tc.a, tc.b, got, back, tc.want)
		}
	}
}
