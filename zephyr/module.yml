name: tare
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
