package gale.peers.flink.nexmark;

import org.apache.flink.table.functions.ScalarFunction;

/** The function of q14. */
public final class CountChar extends ScalarFunction {
  private static final long serialVersionUID = 1;

  /** Returns how often a text has a character. */
  public long eval(String text, String character) {
    char wanted = character.charAt(0);
    long count = 0;
    for (int i = 0; i < text.length(); i++) {
      if (text.charAt(i) == wanted) {
        count++;
      }
    }
    return count;
  }
}
