package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"capstan.dev/capstan/e2e/internal/process"
)

// systemUser is the user of the sandbox's own controllers, which the audit log leaves out. Policies know the
// controller manager by this name.
const systemUser = "system:kube-controller-manager"

// writeCredentials chooses the API server's address, and writes its key and the kubeconfigs that reach it.
func (s *Sandbox) writeCredentials(context.Context) error {
	address, err := process.FreeAddress()
	if err != nil {
		return err
	}
	certificate, key, err := serverCertificate()
	if err != nil {
		return err
	}
	s.Config = &rest.Config{
		Host: "https://" + address, BearerToken: rand.Text(), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
	}
	s.Kubeconfig = s.path("kubeconfig")
	system := rest.CopyConfig(s.Config)
	system.BearerToken = rand.Text()
	if s.system, err = kubernetes.NewForConfig(system); err != nil {
		return err
	}
	const user = "%s,%[2]s,%[2]s,system:masters\n"
	tokens := fmt.Sprintf(user, s.Config.BearerToken, AdminUser) + fmt.Sprintf(user, system.BearerToken, systemUser)
	return errors.Join(
		os.WriteFile(s.path("tls.crt"), certificate, 0o600),
		os.WriteFile(s.path("tls.key"), key, 0o600),
		os.WriteFile(s.path("tokens.csv"), []byte(tokens), 0o600),
		WriteKubeconfig(s.Kubeconfig, s.Config),
		WriteKubeconfig(s.path("system.kubeconfig"), system),
	)
}

// WriteKubeconfig writes a file that reaches config's server with config's token.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: config.Host, CertificateAuthorityData: config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// serverCertificate returns, as PEM, a self-signed certificate and its key. The API server serves with it, and on a
// real node shows it to the kubelet. It is no authority, because rustls refuses one as a server's own certificate.
func serverCertificate() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "sandbox"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(nodeAddress), net.ParseIP(apiServiceAddress)},
		DNSNames:    []string{"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key, err
}
