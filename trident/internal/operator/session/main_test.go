package session_test

import (
	"testing"

	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Prepare()
	m.Run()
}
