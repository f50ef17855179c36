package shop;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Compiled frames are deoptimized while they wait for a callee, which then works on. */
public class Betrayal {
    static MutableCallSite site = new MutableCallSite(constant(0));
    static final MethodHandle SETTING = site.dynamicInvoker();

    static MethodHandle constant(int value) {
        return MethodHandles.constant(int.class, value);
    }

    static long betray(int round) {
        if (round < 0) {
            site.setTarget(constant(round));
        }
        return Work.leaf(round, round < 0 ? 3_000_000 : 1);
    }

    static long trust(int round) throws Throwable {
        return (int) SETTING.invokeExact() + betray(round); // calls betray
    }

    static long rely(int round) throws Throwable {
        return trust(round) + 1; // calls trust
    }

    public static void main(String[] arguments) throws Throwable {
        for (int round = 1; Work.goesOn(); round++) {
            for (int i = 0; i < 30000; i++) {
                Chains.sink = rely(i);
            }
            Chains.sink = rely(-round);
        }
    }
}
