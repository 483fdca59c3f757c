import java.security.Provider;
import java.security.Security;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import javax.security.auth.callback.CallbackHandler;
import javax.security.sasl.SaslServer;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.plain.internals.PlainSaslServer;
import org.apache.kafka.common.security.plain.internals.PlainServerCallbackHandler;

/** Is PLAIN, but turns every third login away as Amazon MSK does when they come too fast. */
public class ThrottledLogin extends PlainServerCallbackHandler {
    private static final AtomicInteger logins = new AtomicInteger();

    // Kafka hides the message of whatever a handler throws, so this one brings a server of its own.
    static {
        Provider provider = new Provider("ThrottledLogin", "1", "PLAIN with throttling") {};
        provider.put("SaslServerFactory.PLAIN", Factory.class.getName());
        Security.insertProviderAt(provider, 1);
    }

    public static class Factory extends PlainSaslServer.PlainSaslServerFactory {
        @Override
        public SaslServer createSaslServer(String mechanism, String protocol, String server, Map<String, ?> settings, CallbackHandler handler) {
            return new PlainSaslServer(handler) {
                @Override
                public byte[] evaluateResponse(byte[] response) {
                    if (logins.incrementAndGet() % 3 == 0) {
                        throw new SaslAuthenticationException("[" + UUID.randomUUID() + "]: Too many connects");
                    }
                    return super.evaluateResponse(response);
                }
            };
        }
    }
}
