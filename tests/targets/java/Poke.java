// Writes to a bad address from compiled code, when it is run with -Xbatch.
package shop;

import java.lang.reflect.Field;
import sun.misc.Unsafe;

public class Poke {
    static Unsafe unsafe;

    static void write(long address) {
        unsafe.putLong(address, 1);
    }

    static void poke(long address) {
        write(address);
    }

    static void step(long address) {
        poke(address);
    }

    static void visit(long address) {
        step(address);
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        long good = unsafe.allocateMemory(8);
        for (int i = 0; i < 30_000; i++) {
            visit(good);
        }
        visit(16);
    }
}
