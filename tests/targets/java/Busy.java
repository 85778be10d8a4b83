// Busy HOW MILLISECONDS: computes for that long, in the way that HOW names.
package shop;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

public class Busy {
    static volatile long sink;

    static long heavy(long value) {
        for (long i = 0; i < 300_000; i++) {
            value = value * 6364136223846793005L + (value >>> 33);
        }
        return value;
    }

    static long light(long value) {
        for (long i = 0; i < 100_000; i++) {
            value = value * 2862933555777941757L + (value >>> 31);
        }
        return value;
    }

    static long loops() {
        return light(heavy(sink));
    }

    // Much of its time goes on entering and leaving frames.
    static long calls(int n) {
        return n < 2 ? n : calls(n - 1) + calls(n - 2);
    }

    // It is in and out of the JVM's stubs and native code.
    static long library() {
        Map<String, List<Long>> map = new HashMap<>();
        for (int i = 0; i < 2000; i++) {
            map.computeIfAbsent("key" + i % 300, key -> new ArrayList<>()).add(System.nanoTime());
        }
        return map.values().stream().mapToLong(list -> list.toString().length()).sum();
    }

    static long work(String how) {
        return how.equals("loops") ? loops() : how.equals("calls") ? calls(24) : library();
    }

    static void waitForGo() throws Exception {
        if (Boolean.getBoolean("wait")) {
            System.out.println("waiting");
            System.in.read();
        }
    }

    public static void main(String[] arguments) throws Exception {
        waitForGo();
        long end = System.nanoTime() + Long.parseLong(arguments[1]) * 1_000_000;
        while (System.nanoTime() < end) {
            sink += work(arguments[0]);
        }
        waitForGo();
    }
}
