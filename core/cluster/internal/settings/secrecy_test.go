package settings

import (
	"strings"
	"testing"
)

func TestSecretsLeaveTheMachineOnlyByTLSOrOnRequest(t *testing.T) {
	for _, c := range []struct{ endpoints, credentials, user, insecure, want string }{
		{endpoints: "etcd.example", want: "private key"},
		{endpoints: "127.0.0.1,http://192.0.2.1:2379", want: "etcd at http://192.0.2.1:2379"},
		{endpoints: "localhost.example", want: "private key"},
		{endpoints: "etcd.example", insecure: "false", want: "GALE_ETCD_INSECURE"},
		{endpoints: "http://etcd.example", credentials: "keys", user: "gale", want: "password"},
		{endpoints: "etcd.example", insecure: "true"},
		{endpoints: "etcd.example", credentials: "keys", user: "gale"},
		{endpoints: "https://etcd.example"},
		{endpoints: "http://etcd.example", credentials: "keys"},
		{endpoints: "localhost,127.0.0.2:2379,[::1]:2379", user: "gale"},
	} {
		for name, value := range map[string]string{
			"GALE_CONFIG": "", "GALE_BLOBS": "blobs", "GALE_ETCD": c.endpoints, "GALE_CREDENTIALS": c.credentials, "GALE_ETCD_INSECURE": c.insecure,
		} {
			t.Setenv(name, value)
		}
		config, err := FromEnv()
		if err != nil {
			t.Fatal(err)
		}
		config.Etcd.User = c.user
		err = CheckSecrecy(config)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
