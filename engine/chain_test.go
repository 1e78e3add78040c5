package engine

import "testing"

func TestAnIndexIsReadUnderItsOwnNameOrThatOfAReload(t *testing.T) {
	for _, c := range []struct {
		source, target string
		reads          bool
	}{
		{"orders", "orders", true}, {"orders-sluice-20310304", "orders", true}, {"blog-news", "blog-{kind}", true},
		{"orders_old", "orders", false}, {"orders", "orders_old", false},
	} {
		if got := mayRead([]string{"http://host/" + c.source}, "http://host/"+c.target); got != c.reads {
			t.Errorf("%+v gave %t", c, got)
		}
	}
}
