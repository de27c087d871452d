/* Instruction memory allows only aligned 32-bit loads, so constants go to data memory. */
MEMORY {
    code : ORIGIN = 0x40100000, LENGTH = 1M
    vector : ORIGIN = 0x50000000, LENGTH = 256
    ram : ORIGIN = 0x3ff80000, LENGTH = 256K
    constants : ORIGIN = 0x3ffc0000, LENGTH = 256K
}
SECTIONS {
    .vector : { KEEP(*(.vector)) } > vector
}
