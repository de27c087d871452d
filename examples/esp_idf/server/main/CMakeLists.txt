idf_component_register(SRCS esp_server.c)
