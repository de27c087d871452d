/* The machine has only RAM. Its first part stands in for flash. */
MEMORY {
    code : ORIGIN = 0x80000000, LENGTH = 4M
    ram : ORIGIN = 0x80400000, LENGTH = 4M
}
REGION_ALIAS("constants", code)
