/* As much of namespace 0 (OPC 10000-5) as a generic client needs to find its way. */
#include "opcua_serving.h"

#include "../../core/search.h"

enum { BUILD_INFO_ENCODING = 340, SERVER_STATUS_ENCODING = 864 };

/* The root of each tree of types lies in one of the folders 88 to 91. */
#define TYPE(id, name, node_class, parent, flags)                           \
    {                                                                       \
        id, parent, 0, TARE_OPCUA_VARIANT, node_class,                      \
            (parent) / 4 == 22 ? ID_ORGANIZES : ID_HAS_SUBTYPE, flags, name \
    }
#define OBJECT(id, name, parent, reference, definition) \
    { id, parent, definition, 0, TARE_OPCUA_OBJECT, reference, 0, name }
#define PROPERTY(id, name, parent, data_type, flags) \
    { id, parent, ID_PROPERTY_TYPE, data_type, TARE_OPCUA_VARIABLE, ID_HAS_PROPERTY, flags, name }
#define VARIABLE(id, name, parent, data_type, definition) \
    { id, parent, definition, data_type, TARE_OPCUA_VARIABLE, ID_HAS_COMPONENT, 0, name }

/* In rising order of id. */
static const opcua_standard_node nodes[] = {
    TYPE(1, "Boolean", DATA_TYPE, 24, 0),
    TYPE(2, "SByte", DATA_TYPE, 27, 0),
    TYPE(3, "Byte", DATA_TYPE, 28, 0),
    TYPE(4, "Int16", DATA_TYPE, 27, 0),
    TYPE(5, "UInt16", DATA_TYPE, 28, 0),
    TYPE(6, "Int32", DATA_TYPE, 27, 0),
    TYPE(7, "UInt32", DATA_TYPE, 28, 0),
    TYPE(8, "Int64", DATA_TYPE, 27, 0),
    TYPE(9, "UInt64", DATA_TYPE, 28, 0),
    TYPE(10, "Float", DATA_TYPE, 26, 0),
    TYPE(11, "Double", DATA_TYPE, 26, 0),
    TYPE(12, "String", DATA_TYPE, 24, 0),
    TYPE(13, "DateTime", DATA_TYPE, 24, 0),
    TYPE(14, "Guid", DATA_TYPE, 24, 0),
    TYPE(15, "ByteString", DATA_TYPE, 24, 0),
    TYPE(16, "XmlElement", DATA_TYPE, 24, 0),
    TYPE(17, "NodeId", DATA_TYPE, 24, 0),
    TYPE(18, "ExpandedNodeId", DATA_TYPE, 24, 0),
    TYPE(19, "StatusCode", DATA_TYPE, 24, 0),
    TYPE(20, "QualifiedName", DATA_TYPE, 24, 0),
    TYPE(21, "LocalizedText", DATA_TYPE, 24, 0),
    TYPE(22, "Structure", DATA_TYPE, 24, IS_ABSTRACT),
    TYPE(23, "DataValue", DATA_TYPE, 24, 0),
    TYPE(24, "BaseDataType", DATA_TYPE, 90, IS_ABSTRACT),
    TYPE(25, "DiagnosticInfo", DATA_TYPE, 24, 0),
    TYPE(26, "Number", DATA_TYPE, 24, IS_ABSTRACT),
    TYPE(27, "Integer", DATA_TYPE, 26, IS_ABSTRACT),
    TYPE(28, "UInteger", DATA_TYPE, 26, IS_ABSTRACT),
    TYPE(29, "Enumeration", DATA_TYPE, 24, IS_ABSTRACT),
    TYPE(31, "References", REFERENCE_TYPE, 91, IS_ABSTRACT),
    TYPE(32, "NonHierarchicalReferences", REFERENCE_TYPE, 31, IS_ABSTRACT),
    TYPE(33, "HierarchicalReferences", REFERENCE_TYPE, 31, IS_ABSTRACT),
    TYPE(34, "HasChild", REFERENCE_TYPE, 33, IS_ABSTRACT),
    TYPE(35, "Organizes", REFERENCE_TYPE, 33, 0),
    TYPE(36, "HasEventSource", REFERENCE_TYPE, 33, 0),
    TYPE(37, "HasModellingRule", REFERENCE_TYPE, 32, 0),
    TYPE(38, "HasEncoding", REFERENCE_TYPE, 32, 0),
    TYPE(39, "HasDescription", REFERENCE_TYPE, 32, 0),
    TYPE(40, "HasTypeDefinition", REFERENCE_TYPE, 32, 0),
    TYPE(41, "GeneratesEvent", REFERENCE_TYPE, 32, 0),
    TYPE(44, "Aggregates", REFERENCE_TYPE, 34, IS_ABSTRACT),
    TYPE(45, "HasSubtype", REFERENCE_TYPE, 34, 0),
    TYPE(46, "HasProperty", REFERENCE_TYPE, 44, 0),
    TYPE(47, "HasComponent", REFERENCE_TYPE, 44, 0),
    TYPE(48, "HasNotifier", REFERENCE_TYPE, 36, 0),
    TYPE(49, "HasOrderedComponent", REFERENCE_TYPE, 47, 0),
    TYPE(58, "BaseObjectType", OBJECT_TYPE, 88, 0),
    TYPE(61, "FolderType", OBJECT_TYPE, 58, 0),
    TYPE(62, "BaseVariableType", VARIABLE_TYPE, 89, IS_ABSTRACT),
    TYPE(63, "BaseDataVariableType", VARIABLE_TYPE, 62, 0),
    TYPE(68, "PropertyType", VARIABLE_TYPE, 62, 0),
    OBJECT(84, "Root", 0, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(85, "Objects", 84, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(86, "Types", 84, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(87, "Views", 84, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(88, "ObjectTypes", 86, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(89, "VariableTypes", 86, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(90, "DataTypes", 86, ID_ORGANIZES, ID_FOLDER_TYPE),
    OBJECT(91, "ReferenceTypes", 86, ID_ORGANIZES, ID_FOLDER_TYPE),
    TYPE(290, "Duration", DATA_TYPE, 11, 0),
    TYPE(294, "UtcTime", DATA_TYPE, 13, 0),
    TYPE(295, "LocaleId", DATA_TYPE, 12, 0),
    TYPE(296, "Argument", DATA_TYPE, 22, 0),
    TYPE(338, "BuildInfo", DATA_TYPE, 22, 0),
    TYPE(851, "RedundancySupport", DATA_TYPE, 29, 0),
    TYPE(852, "ServerState", DATA_TYPE, 29, 0),
    TYPE(862, "ServerStatusDataType", DATA_TYPE, 22, 0),
    TYPE(884, "Range", DATA_TYPE, 22, 0),
    TYPE(887, "EUInformation", DATA_TYPE, 22, 0),
    TYPE(2004, "ServerType", OBJECT_TYPE, 58, 0),
    TYPE(2013, "ServerCapabilitiesType", OBJECT_TYPE, 58, 0),
    TYPE(2033, "VendorServerInfoType", OBJECT_TYPE, 58, 0),
    TYPE(2034, "ServerRedundancyType", OBJECT_TYPE, 58, 0),
    TYPE(2138, "ServerStatusType", VARIABLE_TYPE, 63, 0),
    OBJECT(2253, "Server", 85, ID_ORGANIZES, 2004),
    PROPERTY(2254, "ServerArray", 2253, 12, IS_ARRAY),
    PROPERTY(2255, "NamespaceArray", 2253, 12, IS_ARRAY),
    VARIABLE(2256, "ServerStatus", 2253, 862, 2138),
    VARIABLE(2257, "StartTime", 2256, 294, 63),
    VARIABLE(2258, "CurrentTime", 2256, 294, 63),
    VARIABLE(2259, "State", 2256, 852, 63),
    VARIABLE(2260, "BuildInfo", 2256, 338, 3051),
    VARIABLE(2261, "ProductName", 2260, 12, 63),
    VARIABLE(2262, "ProductUri", 2260, 12, 63),
    VARIABLE(2263, "ManufacturerName", 2260, 12, 63),
    VARIABLE(2264, "SoftwareVersion", 2260, 12, 63),
    VARIABLE(2265, "BuildNumber", 2260, 12, 63),
    VARIABLE(2266, "BuildDate", 2260, 294, 63),
    PROPERTY(2267, "ServiceLevel", 2253, 3, 0),
    OBJECT(2268, "ServerCapabilities", 2253, ID_HAS_COMPONENT, 2013),
    PROPERTY(2269, "ServerProfileArray", 2268, 12, IS_ARRAY),
    PROPERTY(2271, "LocaleIdArray", 2268, 295, IS_ARRAY),
    PROPERTY(2272, "MinSupportedSampleRate", 2268, 290, 0),
    OBJECT(2295, "VendorServerInfo", 2253, ID_HAS_COMPONENT, 2033),
    OBJECT(2296, "ServerRedundancy", 2253, ID_HAS_COMPONENT, 2034),
    TYPE(2365, "DataItemType", VARIABLE_TYPE, 63, 0),
    TYPE(2368, "AnalogItemType", VARIABLE_TYPE, 15318, 0),
    PROPERTY(2735, "MaxBrowseContinuationPoints", 2268, 5, 0),
    PROPERTY(2736, "MaxQueryContinuationPoints", 2268, 5, 0),
    PROPERTY(2737, "MaxHistoryContinuationPoints", 2268, 5, 0),
    VARIABLE(2992, "SecondsTillShutdown", 2256, 7, 63),
    VARIABLE(2993, "ShutdownReason", 2256, 21, 63),
    PROPERTY(2994, "Auditing", 2253, 1, 0),
    TYPE(3051, "BuildInfoType", VARIABLE_TYPE, 63, 0),
    PROPERTY(3709, "RedundancySupport", 2296, 851, 0),
    TYPE(11564, "OperationLimitsType", OBJECT_TYPE, 61, 0),
    PROPERTY(11702, "MaxArrayLength", 2268, 7, 0),
    PROPERTY(11703, "MaxStringLength", 2268, 7, 0),
    OBJECT(11704, "OperationLimits", 2268, ID_HAS_COMPONENT, 11564),
    PROPERTY(11705, "MaxNodesPerRead", 11704, 7, 0),
    PROPERTY(11707, "MaxNodesPerWrite", 11704, 7, 0),
    PROPERTY(11709, "MaxNodesPerMethodCall", 11704, 7, 0),
    PROPERTY(11710, "MaxNodesPerBrowse", 11704, 7, 0),
    PROPERTY(11711, "MaxNodesPerRegisterNodes", 11704, 7, 0),
    PROPERTY(11712, "MaxNodesPerTranslateBrowsePathsToNodeIds", 11704, 7, 0),
    PROPERTY(11714, "MaxMonitoredItemsPerCall", 11704, 7, 0),
    PROPERTY(12911, "MaxByteStringLength", 2268, 7, 0),
    TYPE(15318, "BaseAnalogType", VARIABLE_TYPE, 2365, 0),
    TYPE(17497, "AnalogUnitType", VARIABLE_TYPE, 15318, 0),
    PROPERTY(24095, "MaxSessions", 2268, 7, 0),
    PROPERTY(24098, "MaxSubscriptionsPerSession", 2268, 7, 0),
    PROPERTY(24104, "MaxMonitoredItemsPerSubscription", 2268, 7, 0),
};
#define NODE_COUNT (sizeof nodes / sizeof nodes[0])

const opcua_standard_node *tare_opcua_standard_at(uint32_t index) {
    return index < NODE_COUNT ? &nodes[index] : NULL;
}

const opcua_standard_node *tare_opcua_standard(uint32_t id) {
    uint32_t at;
    TARE_SEARCH(at, NODE_COUNT - 1, nodes[at].id < id);
    return nodes[at].id == id ? &nodes[at] : NULL;
}

static const char *build_text(const tare_opcua_server *server, uint32_t id) {
    const char *version = server->config.version;
    return id == 2261              ? server->config.name
           : id == 2262            ? PRODUCT_URI
           : id == 2264 && version ? version
                                   : "";
}

static void write_build_info(const tare_opcua_server *server, tare_writer *out) {
    static const uint16_t fields[] = {2262, 2263, 2261, 2264, 2265};
    for (size_t i = 0; i < sizeof fields / sizeof fields[0]; i++) {
        tare_opcua_write_text(out, build_text(server, fields[i]));
    }
    tare_write_le64(out, 0);
}

static void write_structure(const tare_opcua_server *server, tare_writer *out, bool is_status) {
    tare_write_u8(out, TARE_OPCUA_EXTENSION_OBJECT);
    size_t mark =
        tare_opcua_open_object(out, is_status ? SERVER_STATUS_ENCODING : BUILD_INFO_ENCODING);
    if (is_status) {
        tare_write_le64(out, (uint64_t)tare_opcua_time(server->started));
        tare_opcua_write_now(server, out);
        opcua_write_u32(out, 0);
    }
    write_build_info(server, out);
    /* No shutdown, and no reason for one. */
    tare_write_bytes(out, tare_slice_first(TARE_TEXT("\0\0\0\0\0"), is_status ? 5 : 0));
    tare_opcua_close_object(out, mark);
}

static uint64_t number_of(const tare_opcua_server *server, const opcua_standard_node *node) {
    switch (node->id) {
    case 2257:
        return (uint64_t)tare_opcua_time(server->started);
    case 2258:
        return (uint64_t)tare_opcua_time(tare_opcua_now(server));
    case 2267:
        return 255;
    case 11702:
    case 11703:
    case 12911:
        return server->config.message_size;
    case 24095:
        return server->config.sessions;
    case 24098:
        return TARE_OPCUA_SUBSCRIPTIONS;
    case 24104:
        return server->config.items;
    default:
        /* Batches that fit a message for ordinary names. More is taken while it fits. */
        return node->parent == 11704 ? server->config.message_size / 96 : 0;
    }
}

void tare_opcua_standard_value(tare_opcua_server *server, uint32_t id, tare_writer *out) {
    const opcua_standard_node *node = tare_opcua_standard(id);
    /* Section 6.3.1: namespace 1 has the same URI as server 0, which is this one. */
    const tare_slice texts[] = {TARE_TEXT("en"), TARE_TEXT("http://opcfoundation.org/UA/"),
                                server->uri, TARE_TEXT(PRODUCT_URI ":nodes")};
    int type = node->data_type == 290                             ? TARE_OPCUA_DOUBLE
               : node->data_type == 294                           ? TARE_OPCUA_DATE_TIME
               : node->data_type == 851 || node->data_type == 852 ? TARE_OPCUA_INT32
                                                                  : node->data_type;
    if (node->flags & IS_ARRAY) {
        tare_opcua_write_array(out, TARE_OPCUA_STRING, &texts[id == 2254 ? 2 : id == 2255],
                               id == 2255 ? 3 : id != 2269);
    } else if (id == 2256 || id == 2260) {
        write_structure(server, out, id == 2256);
    } else if (type == TARE_OPCUA_STRING) {
        tare_write_u8(out, TARE_OPCUA_STRING);
        tare_opcua_write_text(out, build_text(server, id));
    } else {
        /* The one localized text is empty, which is a zero byte. */
        uint8_t bytes[9] = {(uint8_t)type};
        tare_store_le64(bytes + 1, number_of(server, node));
        tare_write_bytes(out, tare_slice_of(bytes, type == TARE_OPCUA_LOCALIZED_TEXT
                                                       ? 2
                                                       : 1 + tare_opcua_width(type)));
    }
}
