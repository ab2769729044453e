package rocketmq_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/server"
)

func TestRoutesGiveTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ client, rocketMQ, want string }{
		{"ferry.example:17672", "", "ferry.example:PORT"},
		{"ferry.example", "other.example", "other.example:PORT"},
		{"", "192.0.2.1:19876", "192.0.2.1:19876"},
	} {
		plan := must(testcluster.New(1))(t)
		config := plan.Nodes[0]
		config.ClientAdvertise, config.RocketMQAdvertise = test.client, test.rocketMQ
		node := must(server.Start(config))(t)
		t.Cleanup(func() { check(t, errors.Join(node.Stop(), plan.Close())) })
		<-node.Ready()
		route := connect(t, node.RocketMQAddress()).expect(0, request(105, "topic", "TBW102", "acceptStandardJsonOnly", "true"))
		if want := strings.Replace(test.want, "PORT", fmt.Sprint(config.RocketMQPort), 1); !strings.Contains(string(route.body), `{"0":"`+want+`"}`) {
			t.Errorf("%+v gives the route %s", test, route.body)
		}
	}
}
