import java.nio.Buffer;
import java.nio.ByteBuffer;
import sun.misc.Unsafe;

public class FreedTwice {
    public static void main(String[] args) throws Exception {
        var field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var unsafe = (Unsafe) field.get(null);
        long address = unsafe.objectFieldOffset(Buffer.class.getDeclaredField("address"));
        for (int frame = 0; frame < 100; frame++) {
            var vertices = ByteBuffer.allocateDirect(808);
            unsafe.freeMemory(unsafe.getLong(vertices, address));
            unsafe.invokeCleaner(vertices);
        }
    }
}
