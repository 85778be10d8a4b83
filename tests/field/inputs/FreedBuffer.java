import java.nio.ByteBuffer;
import sun.misc.Unsafe;

public class FreedBuffer {
    public static void main(String[] args) throws Exception {
        var field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var journal = ByteBuffer.allocateDirect(40 << 20);
        ((Unsafe) field.get(null)).invokeCleaner(journal);
        journal.putLong(20 << 20, 7);
    }
}
