package main
import ("testing";"os";"strconv")
func TestTmp(t *testing.T){ i,_:=strconv.Atoi(os.Getenv("P")); s,err:=measure(t.Context(),"/tmp/rd",pipelines[i],64,1000); t.Log(s,err)}
