<!-- Hadoop's shell needs this file even on the local disk, where no cluster is running. -->
<configuration/>
