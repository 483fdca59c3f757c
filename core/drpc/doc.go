// Package drpc calls a topology as if it were a function.
//
// A [Server] turns each call into a tuple (id, args) from [Server.Spout], and
// answers with the (id, result) that reaches [Server.Return]. A [Handler] serves
// any [Caller] at /drpc/FUNCTION, and a [Client] calls that route. The package
// opens no listener: mount the handler in your own server.
package drpc
