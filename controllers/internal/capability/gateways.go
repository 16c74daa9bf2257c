package capability

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/capabilities"
	"capstan.dev/capstan/internal/cluster/health"
	"capstan.dev/capstan/internal/object"
	"capstan.dev/capstan/internal/platform"
)

// gatewaySurvey holds what was read of Gateways. It stands while the Watcher is at epoch.
type gatewaySurvey struct {
	epoch uint64
	seen  map[object.Ref]gateway
}

type gateway struct {
	addresses []string
	// reported says that its controller has spoken, so that a lack of addresses means something.
	reported bool
}

// findAddresses returns those of the gateways of the providers that are running, and warns of any that lacks one.
func (p *pass) findAddresses(ctx context.Context, running []platform.Installation) []v1alpha1.GatewayAddress {
	var all []v1alpha1.GatewayAddress
	for _, in := range running {
		for _, name := range slices.Sorted(maps.Keys(in.Gateways)) {
			g, err := p.readGateway(ctx, in.Gateways[name])
			if err != nil {
				p.warn("the address of gateway %s of %s is not known: %v", name, in.Provider, err)
				p.recheckIn(clusterRecheckInterval)
			}
			if g.reported && len(g.addresses) == 0 && capabilities.WantsLoadBalancer(p.capability, name) {
				p.warn("gateway %s of %s has no address; see whether its Service gets a load balancer", name, in.Provider)
			}
			for _, address := range g.addresses {
				all = append(all, v1alpha1.GatewayAddress{Provider: in.Provider, Gateway: name, Address: address})
			}
		}
	}
	return all
}

func (p *pass) readGateway(ctx context.Context, ref object.Ref) (gateway, error) {
	survey := &p.memo.gateways
	if epoch := p.Watcher.Epoch(p.follower()); survey.seen == nil || survey.epoch != epoch {
		*survey = gatewaySurvey{epoch: epoch, seen: map[object.Ref]gateway{}}
	}
	if g, known := survey.seen[ref]; known {
		return g, nil
	}
	p.Watcher.Follow(ctx, p.follower(), ref)
	live, err := p.Client.Get(ctx, ref, "")
	if err != nil {
		return gateway{}, err
	}
	var g gateway
	if live != nil {
		g.reported = health.Reported(live)
		addresses, _, _ := unstructured.NestedSlice(live.Object, "status", "addresses")
		for _, entry := range addresses {
			address, _ := entry.(map[string]any)
			if value, _ := address["value"].(string); value != "" {
				g.addresses = append(g.addresses, value)
			}
		}
		slices.Sort(g.addresses)
	}
	survey.seen[ref] = g
	return g, nil
}
