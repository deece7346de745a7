int f(int x) {
    break; //~ error: `break` is not inside a loop or `switch`
    switch (x) {
        case 1 ... 3: continue; //~ error: `continue` is not inside a loop
        case 2: //~ error: there are two cases for 2
        case x: x++; //~ error: this value must be known while compiling
    }
    for (int i = 0; i < ; i++) { x++; } //~ error: expected an expression, found `;`
    x = (x + 1; //~ error: expected `)`, found `;`
    goto nowhere; //~ error: this function has no label `nowhere`
    return; //~ error: `f` must return a value of type `int`
    #pragma unroll //~ warning: `unroll` is ignored, because no loop follows it
    x++ //~ error: expected `;`, found `}`
}

void g(void) { return 1; } //~ error: `g` returns no value
