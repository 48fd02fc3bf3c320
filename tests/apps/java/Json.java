package shop;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.databind.json.JsonMapper;

/** Plain JSON values, in classes that the SDK can store and read again. */
final class Json {
  static final JsonMapper MAPPER = new JsonMapper();

  static Map<String, Object> object(Object... namesAndValues) {
    var object = new HashMap<String, Object>();
    for (int index = 0; index < namesAndValues.length; index += 2) {
      object.put((String) namesAndValues[index], namesAndValues[index + 1]);
    }
    return object;
  }

  @SuppressWarnings("unchecked")
  static <T> T get(Map<String, Object> object, String name, T otherwise) {
    return object == null || object.get(name) == null ? otherwise : (T) object.get(name);
  }

  static <T> T get(Map<String, Object> object, String name) {
    return get(object, name, null);
  }

  static Duration seconds(Number count) {
    return count == null ? null : Duration.ofMillis(Math.round(count.doubleValue() * 1000));
  }
}
