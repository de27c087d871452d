MEMORY {
    code : ORIGIN = 0x00000000, LENGTH = 4M
    ram : ORIGIN = 0x20000000, LENGTH = 4M
}
REGION_ALIAS("constants", code)
