// Package capture records what crosses the bridge of the sandbox's real node. Call it only inside the node's network
// namespace, where there is no other traffic to see.
package capture

import (
	"encoding/binary"
	"net/netip"
)

// Segment is the part of a TCP stream that one packet carries.
type Segment struct {
	From, To netip.AddrPort
	Payload  string
}

const (
	shortestHeader = 20 // of IPv4, and of TCP too
	protocolTCP    = 6
)

// parse reads an IPv4 packet. It reports false for any other, and for one that carries no data over TCP.
func parse(packet []byte) (Segment, bool) {
	if len(packet) < shortestHeader || packet[0]>>4 != 4 || packet[9] != protocolTCP {
		return Segment{}, false
	}
	tcp := packet[min(int(packet[0]&0xf)*4, len(packet)):]
	if len(tcp) < shortestHeader || len(tcp) <= int(tcp[12]>>4)*4 {
		return Segment{}, false
	}
	end := func(address, port []byte) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address)), binary.BigEndian.Uint16(port))
	}
	return Segment{
		From: end(packet[12:16], tcp[0:2]), To: end(packet[16:20], tcp[2:4]), Payload: string(tcp[int(tcp[12]>>4)*4:]),
	}, true
}
