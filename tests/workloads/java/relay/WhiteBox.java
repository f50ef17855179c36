package jdk.test.whitebox;

import java.lang.reflect.Executable;

/** The natives that HotSpot gives a boot class of this name under -XX:+WhiteBoxAPI. */
public class WhiteBox {
    static {
        registerNatives();
    }

    private static native void registerNatives();

    public native boolean enqueueMethodForCompilation0(Executable method, int level, int bytecode);

    public native int deoptimizeMethod0(Executable method, boolean inLoop);

    public native void forceNMethodSweep();
}
