// The build puts these into this very file, since the rest of their package would add 3 MB to each install.
export { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire'
