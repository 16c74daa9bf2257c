package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"
)

// Record returns the segments that the bridge hands to its ports within a time. So it has each once, with the address
// of the pod that gets it in place of a Service's.
func Record(period time.Duration) ([]Segment, error) {
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, syscall.ETH_P_ALL))
	socket, err := syscall.Socket(syscall.AF_PACKET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, int(everyProtocol))
	if err != nil {
		return nil, fmt.Errorf("open a packet socket: %w", err)
	}
	defer syscall.Close(socket)
	if err := errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_RCVBUFFORCE, 16<<20),
		syscall.SetsockoptTimeval(socket, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &syscall.Timeval{Usec: 100_000}),
	); err != nil {
		return nil, fmt.Errorf("set up the packet socket: %w", err)
	}
	ports, err := bridgePorts()
	if err != nil {
		return nil, err
	}
	var segments []Segment
	packet := make([]byte, 1<<16)
	for end := time.Now().Add(period); time.Now().Before(end); {
		n, address, err := syscall.Recvfrom(socket, packet, 0)
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read a packet: %w", err)
		}
		link, ok := address.(*syscall.SockaddrLinklayer)
		if !ok || link.Pkttype != syscall.PACKET_OUTGOING || !ports[link.Ifindex] {
			continue
		}
		if segment, ok := parse(packet[:n]); ok {
			segments = append(segments, segment)
		}
	}
	return segments, nil
}

// bridgePorts returns the indexes of the links that lead to pods.
func bridgePorts() (map[int]bool, error) {
	links, err := net.Interfaces()
	ports := map[int]bool{}
	for _, link := range links {
		ports[link.Index] = strings.HasPrefix(link.Name, "veth")
	}
	return ports, err
}
