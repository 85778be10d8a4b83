import java.util.ArrayList;

public class FullHeap {
    public static void main(String[] args) {
        var rows = new ArrayList<double[]>();
        while (true)
            rows.add(new double[4096]);
    }
}
