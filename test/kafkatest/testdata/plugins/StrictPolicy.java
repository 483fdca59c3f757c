import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics as a cloud service does. */
public class StrictPolicy implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        boolean internal = request.topic().startsWith("__");
        if (!internal && request.configs().containsKey("segment.bytes")) {
            throw new PolicyViolationException("segment.bytes may not be set");
        }
        if (request.topic().startsWith("forbidden")) {
            throw new PolicyViolationException("no topic's name may start with forbidden");
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
