package gale.peers.flink.nexmark;

import java.util.HashSet;
import java.util.Set;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** What flinkRequest is in Go. */
record Request(String query, String folder, long events, boolean warmUp, Set<Integer> arbitrary, boolean counted) {
  static Request of(JsonNode json) {
    Set<Integer> arbitrary = new HashSet<>();
    json.get("Arbitrary").forEach(position -> arbitrary.add(position.asInt()));
    return new Request(json.get("Query").asText(), json.get("Folder").asText(), json.get("Events").asLong(),
        json.get("WarmUp").asBoolean(), arbitrary, json.get("Counted").asBoolean());
  }
}
