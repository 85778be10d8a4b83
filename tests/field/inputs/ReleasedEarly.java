import sun.misc.Unsafe;

public class ReleasedEarly {
    public static void main(String[] args) throws Exception {
        var field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var unsafe = (Unsafe) field.get(null);
        long size = 40 << 20, buffer = unsafe.allocateMemory(size);
        var writer = new Thread(() -> {
            for (int round = 0; round < 2000; round++)
                unsafe.setMemory(buffer + size / 2, size / 4, (byte) round);
        });
        writer.start();
        Thread.sleep(50);
        unsafe.freeMemory(buffer);
        writer.join();
    }
}
